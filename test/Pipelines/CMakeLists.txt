file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/compile_scale.py"
     "${PROJECT_BINARY_DIR}/benchmarks/compile-scale" SYMBOLIC)
