add_subdirectory(Layouts)
