add_subdirectory(Host)
add_subdirectory(Arithmetic)
add_subdirectory(FuseToGPU)
