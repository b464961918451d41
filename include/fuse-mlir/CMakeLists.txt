add_subdirectory(Dialect)
add_subdirectory(Analysis/Layouts)
add_subdirectory(Transforms/Layouts)
