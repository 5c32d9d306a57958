cmake_minimum_required(VERSION 3.16)
project(crossrhi_examples C CXX)
find_package(crossrhi 0.1 REQUIRED)

add_executable(solver solver.cpp)
target_compile_features(solver PRIVATE cxx_std_17)
target_link_libraries(solver PRIVATE crossrhi::crossrhi)

add_executable(saxpy_static saxpy.c)
target_link_libraries(saxpy_static PRIVATE crossrhi::static)
