file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/call_cost.py"
     "${PROJECT_BINARY_DIR}/benchmarks/python-call" SYMBOLIC)
