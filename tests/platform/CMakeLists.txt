# Other CPUs, under QEMU, and trimmed runtimes. A test whose tools are missing is skipped.
function(add_platform_test name script)
    pooltune_add_script_test(Platform.${name} Ninja ${script} ${ARGN})
    set_tests_properties(Platform.${name} PROPERTIES TIMEOUT 1500 SKIP_RETURN_CODE 77)
endfunction()

pooltune_add_tests(platform_tests SOURCES types_test.cpp LIBRARIES pooltune_runtime pooltune_test_support)

add_platform_test(RuntimeIsUnder10MB runtime_size.sh)
add_platform_test(SameBytesFromAnyFolder same_bytes.sh)
add_platform_test(SameBytesWithNoNetwork same_bytes.sh offline)
add_platform_test(OneModelIsUnder200KB trimmed.sh tuned)
add_platform_test(TrimmedTiersAndTypes trimmed.sh general)
add_platform_test(BadOptions trimmed.sh options)
# These run a build in this tree, to be sure of its generators.
set_tests_properties(Platform.OneModelIsUnder200KB Platform.TrimmedTiersAndTypes PROPERTIES RESOURCE_LOCK build_tree)

if(pooltune_baseline STREQUAL "x86-64")
    add_platform_test(X86Tiers x86_tiers.sh)
    add_platform_test(Arm64Build arm64_build.sh)
    add_platform_test(Arm64Kernels arm64_kernels.sh)
    add_platform_test(Arm64Command arm64_command.sh)
    add_platform_test(Arm64Project arm64_project.sh)
    set_tests_properties(Platform.Arm64Build PROPERTIES FIXTURES_SETUP arm64 RESOURCE_LOCK build_tree COST 1000)
    set_tests_properties(Platform.Arm64Kernels Platform.Arm64Command Platform.Arm64Project
        PROPERTIES FIXTURES_REQUIRED arm64)
endif()
