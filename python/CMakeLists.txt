# The package holds the whole installation, bin/ and lib/ included. In the build
# folder, python/fuse_mlir has the same layout by links.

if(NOT DEFINED Python_EXECUTABLE AND EXISTS "${dev_python}")
  set(Python_EXECUTABLE "${dev_python}")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE
                ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS "${nanobind_hint}")

set(package "${CMAKE_CURRENT_BINARY_DIR}/fuse_mlir")

# add_fuse_extension(target module sources...)
function(add_fuse_extension target module)
  nanobind_add_module(${target} NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
                      NB_DOMAIN fuse_mlir ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${module}
    LIBRARY_OUTPUT_DIRECTORY "${package}"
    INSTALL_RPATH "$ORIGIN/lib"
    BUILD_WITH_INSTALL_RPATH ON)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION .)
  endif()
endfunction()

add_fuse_extension(FusePythonRuntime _runtime
  bindings/Call.cpp
  bindings/DLPack.cpp
  bindings/DeviceArray.cpp
  bindings/RuntimeModule.cpp
  bindings/Scalar.cpp)
target_link_libraries(FusePythonRuntime PRIVATE FuseRuntime FuseSignature
                                                ${CMAKE_DL_LIBS})

add_fuse_extension(FusePythonCompiler _compiler bindings/CompilerModule.cpp)
target_link_libraries(FusePythonCompiler PRIVATE FuseMLIRCAPI)

add_custom_target(FusePython)
add_dependencies(FusePython FusePythonCompiler FusePythonRuntime fuse_sim)

file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS fuse_mlir/*.py fuse_mlir/*.pyi
     fuse_mlir/py.typed)
foreach(source IN LISTS sources ITEMS "${PROJECT_BINARY_DIR}/bin"
                                      "${PROJECT_BINARY_DIR}/lib")
  get_filename_component(name "${source}" NAME)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
