# What other projects see: the pooltune:: targets and pooltune_add_kernels, through add_subdirectory, the build tree,
# an installed tree or CPack's archive.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/pooltuneAddKernels.cmake)

# A project that has not enabled C++ does not know the libraries that the static runtime's code needs.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
foreach(library IN LISTS cxx_libraries)
    target_link_libraries(pooltune_runtime INTERFACE $<$<NOT:$<LINK_LANGUAGE:CXX>>:${library}>)
endforeach()
set_target_properties(pooltune_runtime PROPERTIES
    POOLTUNE_GENERAL_KERNELS ${POOLTUNE_GENERAL_KERNELS} EXPORT_PROPERTIES POOLTUNE_GENERAL_KERNELS)

set(libraries pooltune_runtime pooltune_runtime_shared)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/pooltune)
export(TARGETS ${libraries} NAMESPACE pooltune:: FILE ${package}/pooltuneTargets.cmake)
write_basic_package_version_file(${package}/pooltuneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
foreach(file pooltuneConfig.cmake pooltuneAddKernels.cmake)
    configure_file(${CMAKE_CURRENT_LIST_DIR}/${file} ${package}/${file} COPYONLY)
endforeach()

set(tools pooltune_compile pooltune_worker pooltune_pack_measure)
if(pooltune_builds_tools)
    foreach(tool command compile worker pack_measure)
        add_executable(pooltune::${tool} ALIAS pooltune_${tool})
        set_target_properties(pooltune_${tool} PROPERTIES EXPORT_NAME ${tool})
    endforeach()
    export(TARGETS pooltune_command ${tools} NAMESPACE pooltune:: FILE ${package}/pooltuneTools.cmake)
else()
    file(CONFIGURE OUTPUT ${package}/pooltuneTools.cmake @ONLY
        CONTENT "set(pooltune_command_hint [[@pooltune_host_prefix@/bin]])\n")
endif()

if(NOT POOLTUNE_INSTALL)
    return()
endif()

# The component `runtime` is all that a program needs, and has nothing of Halide.
set(installed_package ${CMAKE_INSTALL_LIBDIR}/cmake/pooltune)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(TARGETS ${libraries} EXPORT pooltune INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/ TYPE INCLUDE)
install(EXPORT pooltune NAMESPACE pooltune:: FILE pooltuneTargets.cmake DESTINATION ${installed_package})
install(FILES ${package}/pooltuneConfig.cmake ${package}/pooltuneConfigVersion.cmake ${package}/pooltuneAddKernels.cmake
    DESTINATION ${installed_package})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

# Its paths start from its own folder, so that the tree can be moved.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX}/.)
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
file(RELATIVE_PATH relative_libdir ${CMAKE_INSTALL_PREFIX}/. ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH relative_includedir ${CMAKE_INSTALL_PREFIX}/. ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${cxx_libraries} ${CMAKE_DL_LIBS} pthread)
list(TRANSFORM private_libraries PREPEND -l)
list(JOIN private_libraries " " private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/pooltune.pc.in pooltune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pooltune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# bin and libexec are fixed, since the command finds its tools by that relative path.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tools)
if(pooltune_builds_tools)
    set_target_properties(pooltune_compile PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS pooltune_command EXPORT pooltune_tools DESTINATION bin)
    install(TARGETS ${tools} EXPORT pooltune_tools DESTINATION libexec/pooltune)
    install(DIRECTORY ${POOLTUNE_TOOLS_DIRECTORY}/onnx DESTINATION libexec/pooltune)
    install(EXPORT pooltune_tools NAMESPACE pooltune:: FILE pooltuneTools.cmake DESTINATION ${installed_package})
    install(CODE "file(INSTALL [[${POOLTUNE_HALIDE_LIBRARY}]] DESTINATION \"\${CMAKE_INSTALL_PREFIX}/libexec/pooltune\"
        FOLLOW_SYMLINK_CHAIN USE_SOURCE_PERMISSIONS)")
    install(FILES ${POOLTUNE_HALIDE_PREFIX}/share/doc/Halide/LICENSE.txt TYPE DOC RENAME LICENSE.Halide OPTIONAL)
elseif(POOLTUNE_GENERAL_KERNELS)
    install(TARGETS pooltune_worker pooltune_pack_measure DESTINATION libexec/pooltune)
endif()
unset(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_SYSTEM_NAME linux-${pooltune_baseline})
    set(CPACK_SOURCE_GENERATOR "")
    set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
    include(CPack)
endif()
