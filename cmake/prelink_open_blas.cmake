# Makes one OBJECT of what the functions in ENTRIES need from OpenBLAS's ARCHIVE, with the tools LINKER, NM and OBJCOPY.
# Every name that dodiff and that object share gets the prefix dodiff_, and all its other names become local.
# CORES names the sets of kernels to keep. The first of them stands in for all that are dropped.
cmake_minimum_required(VERSION 3.22)

macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

# linalg/src/lapack/open_blas.cpp defines these in place of OpenBLAS's own.
set(replaced blas_memory_alloc blas_memory_free openblas_num_threads_env _gfortran_concat_string
  sgemm_small_matrix_permit_SKYLAKEX dgemm_small_matrix_permit_SKYLAKEX)

set(link "")
set(keep "")
set(rename "")
foreach(name ${ENTRIES} gotoblas_init)
  list(APPEND link --undefined=${name})
  list(APPEND keep --keep-global-symbol=${name})
  list(APPEND rename --redefine-sym=${name}=dodiff_${name})
endforeach()
foreach(name ${replaced})
  string(REGEX REPLACE "^_" "" plain ${name})
  list(APPEND link --wrap=${name})
  list(APPEND rename --redefine-sym=__wrap_${name}=dodiff_${plain})
endforeach()

# An archive for many processors has a table of kernels for each, such as gotoblas_HASWELL. Together they take 30 MB.
execute_process(COMMAND ${NM} --extern-only --defined-only ${ARCHIVE} OUTPUT_VARIABLE symbols ERROR_QUIET)
string(REGEX MATCHALL " D gotoblas_[A-Z0-9_]+" tables "${symbols}")
list(TRANSFORM tables REPLACE " D gotoblas_" "")
if(CORES)
  list(GET CORES 0 chosen)
  if(chosen IN_LIST tables)
    list(REMOVE_ITEM tables ${CORES})
    list(APPEND link --undefined=gotoblas_${chosen})
    foreach(table ${tables})
      list(APPEND link --defsym=gotoblas_${table}=gotoblas_${chosen})
    endforeach()
  endif()
endif()

# The tables also name the kernels of the 3M algorithm, which only ?gemm3m and its like call. They become null.
string(REGEX MATCHALL " T [cz](ge|he|sy)mm3m_[a-z]+_[A-Z0-9]+" unused "${symbols}")
list(TRANSFORM unused REPLACE " T (.*)" "--defsym=\\1=0")
list(APPEND link ${unused})

set(partial ${OBJECT}.partial)
run(${LINKER} -r -d ${link} ${ARCHIVE} -o ${partial})
run(${NM} --undefined-only ${partial})
if(output MATCHES " U (GOMP_|__kmpc_|omp_)")
  message(FATAL_ERROR "${ARCHIVE} was built with OpenMP. Set DODIFF_OPENBLAS_ARCHIVE to a serial or a pthread build.")
endif()

# Without its constructor and destructor, OpenBLAS starts at its first use, and still works while the program exits.
run(${OBJCOPY} ${keep} --strip-debug --wildcard --remove-section=*.init_array* --remove-section=*.fini_array* ${partial})
run(${OBJCOPY} ${rename} ${partial})
file(RENAME ${partial} ${OBJECT})
