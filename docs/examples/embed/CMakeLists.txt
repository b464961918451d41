cmake_minimum_required(VERSION 3.25)
project(TosaCompile LANGUAGES C CXX)

find_package(FuseMLIR REQUIRED)

add_executable(tosa-compile tosa-compile.cpp)
target_link_libraries(tosa-compile PRIVATE FuseMLIR::Compiler)
target_compile_definitions(tosa-compile PRIVATE
                           RUNTIME="$<TARGET_FILE:FuseMLIR::Runtime>")
