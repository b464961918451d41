add_executable(fuse-run
  Array.cpp
  DeviceArray.cpp
  Files.cpp
  Model.cpp
  Npy.cpp
  Options.cpp
  Profile.cpp
  fuse-run.cpp)
target_link_libraries(fuse-run PRIVATE FuseRuntime FuseSignature
                                       ${CMAKE_DL_LIBS})
target_compile_definitions(fuse-run PRIVATE FUSE_VERSION="${PROJECT_VERSION}")
