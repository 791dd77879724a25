# Baking targets for a FOnline game's build. docs/cmake.md is the guide.
cmake_minimum_required(VERSION 3.22)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    project(gpubake NONE)
    message(STATUS "gpubake has nothing to build. A game's build takes it in with add_subdirectory().")
    return()
endif()

set(GPUBAKE_COMMAND "" CACHE STRING "How to run gpubake (default: the installed program, else this folder's code)")
set(GPUBAKE_DEVICE "auto" CACHE STRING "Where gpubake's kernels run: auto, cpu or cuda")
set(GPUBAKE_OPTIONS "" CACHE STRING "More options for gpubake's bakes, as a list")
set(GPUBAKE_PACK_OPTIONS "" CACHE STRING "More options for gpubake pack, as a list")
set(GPUBAKE_ENGINE_BAKER "" CACHE STRING "The engine's baker: a program, or NONE (default: the game's own target)")

include(cmake/options.cmake)
include(cmake/targets.cmake)
include(cmake/baker_lib.cmake)

gpubake_add_baking_target(GpuBakeResources)
gpubake_add_baking_target(ForceGpuBakeResources FORCE)
gpubake_add_baking_target(GpuPackResources PACK client server COMMENT "Bake and pack resources with gpubake")

# Only a game for a desktop bakes as it starts.
if(CMAKE_SYSTEM_NAME MATCHES "^(Windows|Linux|Darwin)$")
    include(CheckLanguage)
    check_language(C)
    if(CMAKE_C_COMPILER)
        enable_language(C)
        _gpubake_add_baker_library()
    endif()
endif()
