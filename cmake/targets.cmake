# The targets that bake and pack.

# gpubake_add_baking_target(<target> [SUB_CONFIG <name>] [FORCE] [PACK <side>...] [COMMENT <text>])
function(gpubake_add_baking_target target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "FORCE" "SUB_CONFIG;COMMENT" "PACK")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "gpubake_add_baking_target(${target}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "gpubake_add_baking_target(${target}): no value after ${arg_KEYWORDS_MISSING_VALUES}")
    endif()
    if(NOT DEFINED arg_SUB_CONFIG)
        set(arg_SUB_CONFIG NONE)
    endif()
    if(NOT DEFINED arg_COMMENT)
        set(arg_COMMENT "Bake resources with gpubake")
    endif()

    _gpubake_find_command(command)
    _gpubake_project_options(project_options)
    _gpubake_baking_options(baking_options)
    _gpubake_path_in_game(output "${FO_OUTPUT_PATH}")
    file(MAKE_DIRECTORY "${output}")
    list(APPEND project_options -ApplySubConfig "${arg_SUB_CONFIG}" --output-root "${output}")
    if(arg_FORCE)
        list(APPEND baking_options --force)
    endif()

    set(commands COMMAND ${command} ${project_options} ${baking_options})
    foreach(side IN LISTS arg_PACK)
        if(NOT side MATCHES "^(server|client|mapper)$")
            message(FATAL_ERROR "gpubake_add_baking_target(${target}): ${side} is not server, client or mapper")
        endif()
        list(APPEND commands COMMAND ${command} pack --side ${side} ${project_options} ${GPUBAKE_PACK_OPTIONS})
    endforeach()

    # Naming the file of the engine's baker in a command also has it built first.
    add_custom_target(${target} ${commands}
        WORKING_DIRECTORY "${output}"
        COMMENT "${arg_COMMENT}"
        COMMAND_EXPAND_LISTS USES_TERMINAL VERBATIM)
    _gpubake_build_first(${target} ForceCodeGeneration)
endfunction()
