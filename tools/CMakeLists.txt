add_subdirectory(fuse-run)
