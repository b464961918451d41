# What other projects see: the targets FuseMLIR::*, alike after find_package and
# after add_subdirectory. docs/embedding.md lists them.

include(CMakePackageConfigHelpers)
include(FuseAddModel)

# fuse_export(target name export-set)
function(fuse_export target name export_set)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    add_executable(FuseMLIR::${name} ALIAS ${target})
  else()
    add_library(FuseMLIR::${name} ALIAS ${target})
  endif()
  # The tools find the runtime by this layout, which the build folder shares.
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    INSTALL_RPATH "$ORIGIN/../lib"
    INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} EXPORT ${export_set}
          RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
endfunction()

# Sets `result` to the static libraries of ours that `root` is made of.
function(fuse_collect_libraries result root)
  set(found "")
  set(pending ${root})
  while(pending)
    list(POP_FRONT pending library)
    if(library MATCHES "^Fuse" AND NOT library IN_LIST found)
      list(APPEND found ${library})
      get_target_property(needed ${library} LINK_LIBRARIES)
      if(needed)
        list(APPEND pending ${needed})
      endif()
    endif()
  endwhile()
  list(REMOVE_ITEM found FuseUpstream)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

set(package_folder lib/cmake/FuseMLIR)

target_include_directories(FuseRuntime INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  $<INSTALL_INTERFACE:include>)
# A user of the installed simulator brings a cuda.h of their own.
set_property(TARGET fuse_sim PROPERTY INTERFACE_LINK_LIBRARIES
             $<BUILD_INTERFACE:FuseCudaHeaders>)
fuse_export(FuseRuntime Runtime FuseMLIRTargets)
fuse_export(fuse_sim Simulator FuseMLIRTargets)
fuse_export(fuse-run fuse-run FuseMLIRTargets)

if(FUSE_BUILD_COMPILER)
  # One library, so that users need not know how we divide it.
  fuse_collect_libraries(parts FusePipelines)
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(FuseMLIR SHARED ${parts})
  target_link_libraries(FuseMLIR PUBLIC MLIR LLVM)
  target_link_options(FuseMLIR PRIVATE LINKER:--no-undefined)
  target_compile_features(FuseMLIR INTERFACE cxx_std_20)
  target_include_directories(FuseMLIR SYSTEM INTERFACE
    "$<BUILD_INTERFACE:${MLIR_INCLUDE_DIRS};${LLVM_INCLUDE_DIRS}>")
  target_include_directories(FuseMLIR INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
    $<INSTALL_INTERFACE:include>)
  # Whatever compiles a model also needs the runtime, to link it.
  add_dependencies(FuseMLIR FuseGenerated FuseRuntime)

  fuse_export(FuseMLIR Compiler FuseMLIRCompilerTargets)
  fuse_export(FuseMLIRCAPI CAPI FuseMLIRCompilerTargets)
  fuse_export(FuseMLIRPlugin Plugin FuseMLIRTargets)
  foreach(tool fuse-compile fuse-layout fuse-lsp-server fuse-opt)
    fuse_export(${tool} ${tool} FuseMLIRTargets)
  endforeach()
  install(EXPORT FuseMLIRCompilerTargets NAMESPACE FuseMLIR::
          DESTINATION ${package_folder})
  install(DIRECTORY include/fuse-mlir include/fuse-mlir-c
                    "${PROJECT_BINARY_DIR}/include/fuse-mlir"
          DESTINATION include
          FILES_MATCHING REGEX "\\.(h|h\\.inc|td)$" PATTERN CMakeFiles EXCLUDE)
else()
  install(DIRECTORY include/fuse-mlir/Runtime DESTINATION include/fuse-mlir)
endif()

install(EXPORT FuseMLIRTargets NAMESPACE FuseMLIR::
        DESTINATION ${package_folder})
configure_file(tools/cmake/FuseMLIRConfig.cmake.in
               package/FuseMLIRConfig.cmake @ONLY)
write_basic_package_version_file(package/FuseMLIRConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/FuseMLIRConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/FuseMLIRConfigVersion.cmake"
              tools/cmake/FuseAddModel.cmake
        DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
