cmake_minimum_required(VERSION 3.18)
project(consumer CXX CUDA)

find_package(sluice 0.1 REQUIRED COMPONENTS fft jit)

add_executable(with-cxx consumer.cpp)
target_link_libraries(with-cxx PRIVATE sluice::sluice sluice::fft sluice::jit)

configure_file(consumer.cpp consumer.cu COPYONLY)
add_executable(with-cuda "${CMAKE_CURRENT_BINARY_DIR}/consumer.cu")
target_link_libraries(with-cuda PRIVATE sluice::sluice sluice::fft sluice::jit)
