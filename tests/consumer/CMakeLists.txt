# pooltune as another project meets it. Each test is a script that configures and builds such a project.
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_directory)
set(environment
    "SOURCE_TREE=${PROJECT_SOURCE_DIR}" "BUILD_TREE=${PROJECT_BINARY_DIR}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}"
    "HALIDE_PREFIX=${POOLTUNE_HALIDE_PREFIX}"
    "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}" "CXX=${CMAKE_CXX_COMPILER}${CMAKE_CXX_COMPILER_ARG1}")

function(add_consumer_test name generator script)
    add_test(NAME Consumer.${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(Consumer.${name} PROPERTIES
        TIMEOUT 300
        ENVIRONMENT "${environment};TEST_NAME=${name};CMAKE_GENERATOR=${generator}"
        ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_directory})
endfunction()

add_consumer_test(BuildTree "Ninja Multi-Config" build_tree.sh)
add_consumer_test(GpuKernels Ninja gpu_kernels.sh $<TARGET_FILE_DIR:pooltune_cuda_standin>)
add_consumer_test(Subdirectory Ninja subdirectory.sh)

add_consumer_test(Install Ninja install.sh)
add_consumer_test(MinimalExample Ninja examples.sh minimal)
add_consumer_test(ResnetExample Ninja examples.sh resnet)
add_consumer_test(EngineExample "Unix Makefiles" examples.sh engine)
add_consumer_test(RebuildsUnderNinja Ninja rebuilds.sh)
add_consumer_test(RebuildsUnderMake "Unix Makefiles" rebuilds.sh)
add_consumer_test(Misuse Ninja misuse.sh)

set(need_install MinimalExample ResnetExample EngineExample RebuildsUnderNinja RebuildsUnderMake Misuse)
list(TRANSFORM need_install PREPEND Consumer.)
set_tests_properties(Consumer.Install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(${need_install} PROPERTIES FIXTURES_REQUIRED installed)
if(NOT POOLTUNE_INSTALL)
    set_tests_properties(Consumer.Install ${need_install} PROPERTIES DISABLED ON)
endif()

file(GLOB configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.yaml)
foreach(config IN LISTS configs)
    cmake_path(GET config STEM model)
    add_test(NAME ShippedConfigIsValid.${model} COMMAND pooltune_command check ${config})
endforeach()
