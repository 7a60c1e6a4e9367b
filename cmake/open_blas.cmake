# The library's own copy of OpenBLAS. The shared OpenBLAS starts threads when it loads, and has one thread count for
# the whole process. This copy has no threads, and nothing in common with an OpenBLAS that the user's program links.
# linalg/src/lapack/open_blas.cpp is its other half.

# dodiff_private_open_blas(<source that calls OpenBLAS>...)
function(dodiff_private_open_blas)
  set(entries cblas_cgemv cblas_zgemv sorgqr_ dorgqr_ cungqr_ zungqr_ ssyevd_ dsyevd_ cheevd_ zheevd_)
  # xtensor-blas's trsm names these in a branch that dodiff never takes, and that only an optimiser removes.
  list(APPEND entries cblas_cscal cblas_zscal cblas_ctrsv cblas_ztrsv)
  foreach(type s d c z)
    list(APPEND entries cblas_${type}gemm cblas_${type}trsm
      ${type}geqrf_ ${type}gesdd_ ${type}getrf_ ${type}getrs_ ${type}potrf_)
  endforeach()

  # xtensor-blas's namespaces are renamed too, or a static link would merge its templates with the user's.
  foreach(name ${entries} cxxblas cxxlapack)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS ${name}=dodiff_${name})
  endforeach()

  if(AVX512VL IN_LIST DODIFF_ARCH_MACROS)
    set(cores SKYLAKEX)
  elseif(AVX2 IN_LIST DODIFF_ARCH_MACROS AND FMA IN_LIST DODIFF_ARCH_MACROS)
    set(cores HASWELL)
  elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set(cores PRESCOTT OPTERON) # the second is for processors without SSE3
  else()
    set(cores "")
  endif()

  # With clang, CMAKE_LINKER may be lld, which cannot make an object of an archive alone.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-prog-name=ld.bfd
    OUTPUT_VARIABLE linker OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/private_open_blas.o)
  set(script ${PROJECT_SOURCE_DIR}/cmake/prelink_open_blas.cmake)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_COMMAND} -DARCHIVE=${DODIFF_OPENBLAS_ARCHIVE} -DOBJECT=${object} "-DENTRIES=${entries}"
      "-DCORES=${cores}" -DLINKER=${linker} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -P ${script}
    DEPENDS ${DODIFF_OPENBLAS_ARCHIVE} ${script}
    VERBATIM)
  add_custom_target(dodiff_open_blas DEPENDS ${object})
  add_dependencies(dodiff dodiff_open_blas)
  set_source_files_properties(${object} TARGET_DIRECTORY dodiff PROPERTIES GENERATED ON EXTERNAL_OBJECT ON)
  target_sources(dodiff PRIVATE ${object})

  # Their licences ask that a binary comes with these.
  foreach(project OPENBLAS LAPACK)
    if(DODIFF_${project}_NOTICE)
      file(REAL_PATH ${DODIFF_${project}_NOTICE} notice)
      string(TOLOWER ${project} name)
      install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/dodiff RENAME copyright.${name})
    endif()
  endforeach()
endfunction()
