# The library that has gpubake bake whenever the unpackaged game starts. baker_lib.c says how it works.

# Makes the target GpuBakeLib. Its file is <Game>_BakerLib, in a folder of its own, as the engine's has that name too.
function(_gpubake_add_baker_library)
    _gpubake_find_command(command)
    _gpubake_project_options(options)
    _gpubake_baking_options(baking_options)
    list(APPEND options ${baking_options})

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/BakerLib/$<CONFIG>")
    file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/prebake.cmake.in" script)
    string(CONFIGURE "${script}" script @ONLY)
    file(GENERATE OUTPUT "${folder}/prebake.cmake" CONTENT "${script}")
    file(GENERATE OUTPUT "${folder}/gpubake_paths.h"
        CONTENT "#define GPUBAKE_CMAKE \"${CMAKE_COMMAND}\"\n#define GPUBAKE_SCRIPT \"${folder}/prebake.cmake\"\n")

    add_library(GpuBakeLib SHARED "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/baker_lib.c")
    target_include_directories(GpuBakeLib PRIVATE "${folder}")
    target_compile_options(GpuBakeLib PRIVATE $<$<C_COMPILER_ID:MSVC>:/utf-8>)
    set_target_properties(GpuBakeLib PROPERTIES
        PREFIX "" OUTPUT_NAME "${FO_DEV_NAME}_BakerLib" DEBUG_POSTFIX "" C_VISIBILITY_PRESET hidden
        LIBRARY_OUTPUT_DIRECTORY "${folder}" RUNTIME_OUTPUT_DIRECTORY "${folder}" ARCHIVE_OUTPUT_DIRECTORY "${folder}")
    if(GPUBAKE_ENGINE_BAKER STREQUAL "")
        _gpubake_build_first(GpuBakeLib "${FO_DEV_NAME}_Baker")
    endif()
endfunction()

# gpubake_bake_on_start(<executable target>...)
# Puts the library beside each program. A target that this build lacks is passed over.
function(gpubake_bake_on_start)
    foreach(program IN LISTS ARGN)
        if(TARGET ${program} AND TARGET GpuBakeLib)
            set(folder "$<TARGET_FILE_DIR:${program}>")
            set(copy "${CMAKE_COMMAND}" -E copy_if_different "$<TARGET_FILE:GpuBakeLib>" "${folder}")
            # The first copy is for a library that changes while the program does not. The second comes after any copy
            # of the engine's own library that the game has asked for before this call.
            add_custom_target(${program}_GpuBakeLib
                COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}" COMMAND ${copy} VERBATIM)
            add_dependencies(${program} ${program}_GpuBakeLib)
            add_custom_command(TARGET ${program} POST_BUILD COMMAND ${copy} VERBATIM)
        endif()
    endforeach()
endfunction()
