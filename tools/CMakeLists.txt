add_subdirectory(fuse-run)

if(FUSE_BUILD_COMPILER)
  add_subdirectory(fuse-compile)
  add_subdirectory(fuse-layout)
  add_subdirectory(fuse-lsp-server)
  add_subdirectory(fuse-opt)
endif()
add_subdirectory(tidy-scope)
