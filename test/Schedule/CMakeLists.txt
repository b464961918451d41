file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/odd_sizes.py"
     "${PROJECT_BINARY_DIR}/benchmarks/odd-sizes" SYMBOLIC)
