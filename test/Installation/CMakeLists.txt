add_custom_target(check-install
  COMMAND "${CMAKE_COMMAND}" -E env "FUSE_BUILD_DIR=${PROJECT_BINARY_DIR}"
          "${dev_python}" -m pytest -s -m install test/Installation
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)
