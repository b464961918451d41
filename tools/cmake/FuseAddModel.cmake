# fuse_add_model(name source [flags of fuse-compile...])
#
# Compiles `source` to name.so. A target that links `name` can include "name.h".
function(fuse_add_model name source)
  if(NOT TARGET FuseMLIR::fuse-compile)
    message(FATAL_ERROR "fuse_add_model needs fuse-compile, but this FuseMLIR "
                        "was built with FUSE_BUILD_COMPILER=OFF")
  endif()
  get_filename_component(source "${source}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/models")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${folder}/${name}.so" "${folder}/${name}.h"
    COMMAND FuseMLIR::fuse-compile "${source}" ${ARGN} -o "${folder}/${name}.so"
    DEPENDS "${source}" "$<TARGET_FILE:FuseMLIR::fuse-compile>"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name}-compile DEPENDS "${folder}/${name}.so")

  add_library(${name} SHARED IMPORTED GLOBAL)
  add_dependencies(${name} ${name}-compile)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${folder}/${name}.so"
    IMPORTED_SONAME "${name}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${folder}"
    INTERFACE_LINK_LIBRARIES FuseMLIR::Runtime)
endfunction()
