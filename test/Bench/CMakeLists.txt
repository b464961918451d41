# tools/dev installs Triton into build/triton, apart from what the tests need.
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/benchmarks/triton"
     CONTENT "#!/bin/sh
export FUSE_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"
export PYTHONPATH=\"${PROJECT_SOURCE_DIR}/test:$FUSE_BUILD_DIR/triton\"
exec \"$FUSE_BUILD_DIR/venv/bin/python\" -m Bench.compare \"$@\"
"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                      GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
