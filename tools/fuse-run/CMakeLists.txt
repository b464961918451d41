add_library(FuseNpy STATIC Array.cpp Npy.cpp)
target_include_directories(FuseNpy INTERFACE .)
target_link_libraries(FuseNpy PUBLIC FuseSignature)

add_executable(fuse-run
  DeviceArray.cpp
  Files.cpp
  Model.cpp
  Options.cpp
  Profile.cpp
  fuse-run.cpp)
target_link_libraries(fuse-run PRIVATE FuseRuntime FuseNpy ${CMAKE_DL_LIBS})
target_compile_definitions(fuse-run PRIVATE FUSE_VERSION="${PROJECT_VERSION}")
