# conda-forge's newest versions of the libraries whose interfaces move. The compiler and the rest are the system's.
#   micromamba create --file environment.yml && micromamba run --name dodiff scripts/test conda
name: dodiff
channels: [conda-forge]
dependencies: [catch2, libonnx, libprotobuf, openblas=*=*pthreads*, xbyak, xsimd, xtensor, xtensor-blas]
