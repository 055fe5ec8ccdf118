# pooltune_add_kernels(<name> CONFIG <model.yaml> [BUDGET <time>] [THREADS <count>] [SHARED_RUNTIME])
# pooltune_add_kernels(<name> TUNED <tuned.yaml> [SHARED_RUNTIME])
#
# Adds a static library of pooling kernels, for CPUs or GPUs, which brings the runtime and a header. See docs/cmake.md.

# Reads the arg_ variables of its caller.
function(_pooltune_check_arguments call)
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        list(GET arg_UNPARSED_ARGUMENTS 0 unknown)
        message(FATAL_ERROR "${call}: unknown argument '${unknown}'. "
            "After the name come CONFIG or TUNED, and optionally BUDGET, THREADS and SHARED_RUNTIME.")
    elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
        list(GET arg_KEYWORDS_MISSING_VALUES 0 keyword)
        message(FATAL_ERROR "${call}: ${keyword} needs a value.")
    elseif((DEFINED arg_CONFIG AND DEFINED arg_TUNED) OR NOT (DEFINED arg_CONFIG OR DEFINED arg_TUNED))
        message(FATAL_ERROR "${call}: give exactly one of CONFIG, to tune, and TUNED, to build earlier results.")
    elseif(DEFINED arg_TUNED AND (DEFINED arg_BUDGET OR DEFINED arg_THREADS))
        message(FATAL_ERROR "${call}: BUDGET and THREADS go with CONFIG, since TUNED times nothing.")
    elseif(NOT TARGET pooltune::runtime)
        message(FATAL_ERROR "${call}: call find_package(pooltune) in this directory or in one above it.")
    elseif(NOT TARGET pooltune::command)
        message(FATAL_ERROR "${call}: this pooltune has no command that runs on this machine. "
            "Put one on the PATH, or set POOLTUNE_COMMAND to it.")
    endif()
endfunction()

# Two libraries with one function name would link without complaint, and the program would get only the first.
function(_pooltune_claim_identifier call name identifier)
    get_property(owner GLOBAL PROPERTY POOLTUNE_OWNER_OF_${identifier})
    if(NOT "${owner}" STREQUAL "")
        message(FATAL_ERROR "${call}: the target '${owner}' already defines ${identifier}(). Choose another name.")
    endif()
    set_property(GLOBAL PROPERTY POOLTUNE_OWNER_OF_${identifier} ${name})
endfunction()

# The command takes its compiler as one path. But CC="ccache gcc" reaches us as a path and some arguments, and a
# toolchain file may add more.
function(_pooltune_compiler_path result language directory)
    set(compiler "${CMAKE_${language}_COMPILER}")
    separate_arguments(arguments UNIX_COMMAND "${CMAKE_${language}_COMPILER_ARG1}")
    foreach(setting TARGET EXTERNAL_TOOLCHAIN)
        if(CMAKE_${language}_COMPILER_${setting} AND CMAKE_${language}_COMPILE_OPTIONS_${setting})
            list(APPEND arguments "${CMAKE_${language}_COMPILE_OPTIONS_${setting}}${CMAKE_${language}_COMPILER_${setting}}")
        endif()
    endforeach()
    if(CMAKE_SYSROOT)
        list(APPEND arguments "--sysroot=${CMAKE_SYSROOT}")
    endif()
    if(arguments)
        string(REPLACE "'" "'\\''" words "${compiler};${arguments}")
        list(JOIN words "' '" words)
        set(compiler "${directory}/cc")
        file(GENERATE OUTPUT "${compiler}"
            CONTENT "#!/bin/sh\nexec '${words}' \"$@\"\n"
            FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    endif()
    set(${result} "${compiler}" PARENT_SCOPE)
endfunction()

function(pooltune_add_kernels name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED_RUNTIME" "CONFIG;TUNED;BUDGET;THREADS" "")
    set(call "pooltune_add_kernels(${name})")
    _pooltune_check_arguments("${call}")
    string(MAKE_C_IDENTIFIER "${name}" identifier)
    _pooltune_claim_identifier("${call}" "${name}" ${identifier})

    set(input "${arg_CONFIG}${arg_TUNED}")
    cmake_path(ABSOLUTE_PATH input NORMALIZE)
    get_source_file_property(generated "${input}" GENERATED)
    if(IS_DIRECTORY "${input}" OR NOT (EXISTS "${input}" OR generated))
        message(FATAL_ERROR "${call}: there is no file ${input}")
    endif()

    set(directory "${CMAKE_CURRENT_BINARY_DIR}/${name}.pooltune")
    if(CMAKE_C_COMPILER_LOADED)
        set(language C)
    else()
        set(language CXX)
    endif()
    _pooltune_compiler_path(compiler ${language} "${directory}")

    # Make has no job pools, so a lock keeps each tuning apart from the others, and from kernels being compiled.
    find_program(POOLTUNE_FLOCK flock REQUIRED)
    mark_as_advanced(POOLTUNE_FLOCK)
    set(options --name ${identifier} --cc "${compiler}")
    if(DEFINED arg_CONFIG)
        set(verb tune)
        list(APPEND options --prune)  # A rebuild must give what a clean build would.
        set(lock_mode -x)
        set(presentation COMMENT "Tuning ${name}" USES_TERMINAL)
        if(DEFINED arg_BUDGET)
            list(APPEND options --budget "${arg_BUDGET}")
        endif()
        if(DEFINED arg_THREADS)
            list(APPEND options --threads "${arg_THREADS}")
        endif()
    else()
        set(verb build)
        set(lock_mode -s)
        set(presentation COMMENT "Building the kernels of ${name}")
    endif()

    get_target_property(has_general pooltune::runtime POOLTUNE_GENERAL_KERNELS)
    if(NOT has_general)
        list(APPEND options --without-general)
    endif()
    set(environment)
    if(CMAKE_CROSSCOMPILING AND CMAKE_OBJCOPY)
        set(environment "${CMAKE_COMMAND}" -E env "OBJCOPY=${CMAKE_OBJCOPY}")
    endif()
    set(tools pooltune::command)
    if(TARGET pooltune::compile)
        list(APPEND tools pooltune::compile pooltune::worker)
    endif()

    # tuned.yaml and trials.jsonl are not named as outputs, because `clean` would then delete them.
    set(object "${directory}/${identifier}.o")
    set(header "${directory}/${identifier}.h")
    add_custom_command(
        OUTPUT "${object}" "${header}" "${directory}/kernels.so"
        COMMAND ${environment} "${POOLTUNE_FLOCK}" ${lock_mode} "${CMAKE_BINARY_DIR}/CMakeFiles/pooltune.lock"
            $<TARGET_FILE:pooltune::command> ${verb} "${input}" -o "${directory}" ${options}
        DEPENDS "${input}" ${tools}
        ${presentation}
        VERBATIM)

    add_library(${name} STATIC "${object}" "${header}")
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language} POOLTUNE_OUTPUT_DIRECTORY "${directory}")
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${directory}>")
    if(arg_SHARED_RUNTIME)
        target_link_libraries(${name} INTERFACE pooltune::runtime_shared)
    else()
        target_link_libraries(${name} INTERFACE pooltune::runtime)
    endif()
endfunction()
