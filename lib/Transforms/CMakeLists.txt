add_subdirectory(Layouts)
add_subdirectory(SharedMemory)
