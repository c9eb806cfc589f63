# Defines Cuda::headers (driver, CUPTI, NVTX, occupancy) and Cuda::demangler, and sets
# CudaParts_CUPTI. CMake's FindCUDAToolkit wants nvcc, which perfcheck does not need.
set(hints ${CUDAToolkit_ROOT} ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ENV CUDA_HOME /usr/local/cuda)
set(target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)

find_path(CudaParts_INCLUDE_DIR cuda_occupancy.h HINTS ${hints} PATH_SUFFIXES ${target}/include include)
find_path(CudaParts_CUPTI_INCLUDE_DIR cupti.h HINTS ${hints}
          PATH_SUFFIXES ${target}/include extras/CUPTI/include include)
find_library(CudaParts_DEMANGLER libcufilt.a HINTS ${hints} PATH_SUFFIXES ${target}/lib lib64)
find_library(CudaParts_CUPTI libcupti.so.13 HINTS ${hints}
             PATH_SUFFIXES ${target}/lib extras/CUPTI/lib64 lib64)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CudaParts REQUIRED_VARS
  CudaParts_INCLUDE_DIR CudaParts_CUPTI_INCLUDE_DIR CudaParts_DEMANGLER CudaParts_CUPTI)

if(CudaParts_FOUND AND NOT TARGET Cuda::headers)
  add_library(Cuda::headers INTERFACE IMPORTED)
  target_include_directories(Cuda::headers INTERFACE ${CudaParts_INCLUDE_DIR} ${CudaParts_CUPTI_INCLUDE_DIR})
  add_library(Cuda::demangler STATIC IMPORTED)
  set_target_properties(Cuda::demangler PROPERTIES IMPORTED_LOCATION ${CudaParts_DEMANGLER})
  target_link_libraries(Cuda::demangler INTERFACE Cuda::headers)
endif()
