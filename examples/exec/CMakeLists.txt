# The same project for CMake, with the kernel in a library.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES native)
project(transpose LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(transpose transpose.cu)
add_executable(test_transpose test_transpose.cpp)
target_link_libraries(test_transpose transpose CUDA::cudart_static)

enable_testing()
add_test(NAME transpose COMMAND test_transpose)
