# What other projects see: the pooltune:: targets and pooltune_add_kernels, through add_subdirectory, the build tree
# or an installed tree.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/pooltuneAddKernels.cmake)

foreach(tool command compile worker pack_measure)
    add_executable(pooltune::${tool} ALIAS pooltune_${tool})
    set_target_properties(pooltune_${tool} PROPERTIES EXPORT_NAME ${tool})
endforeach()

# A project that has not enabled C++ does not know the libraries that the static runtime's code needs.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
foreach(library IN LISTS cxx_libraries)
    target_link_libraries(pooltune_runtime INTERFACE $<$<NOT:$<LINK_LANGUAGE:CXX>>:${library}>)
endforeach()

set(tools pooltune_compile pooltune_worker pooltune_pack_measure)
set(libraries pooltune_runtime pooltune_runtime_shared)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/pooltune)
export(TARGETS pooltune_command ${tools} ${libraries} NAMESPACE pooltune:: FILE ${package}/pooltuneTargets.cmake)
write_basic_package_version_file(${package}/pooltuneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
foreach(file pooltuneConfig.cmake pooltuneAddKernels.cmake)
    configure_file(${CMAKE_CURRENT_LIST_DIR}/${file} ${package}/${file} COPYONLY)
endforeach()

if(NOT POOLTUNE_INSTALL)
    return()
endif()

# bin and libexec are fixed, since the command finds its tools by that relative path.
set_target_properties(pooltune_compile PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS pooltune_command EXPORT pooltune DESTINATION bin)
install(TARGETS ${tools} EXPORT pooltune DESTINATION libexec/pooltune)
install(CODE "file(INSTALL [[${POOLTUNE_HALIDE_LIBRARY}]] DESTINATION \"\${CMAKE_INSTALL_PREFIX}/libexec/pooltune\"
    FOLLOW_SYMLINK_CHAIN USE_SOURCE_PERMISSIONS)")

install(TARGETS ${libraries} EXPORT pooltune INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/ TYPE INCLUDE)

install(EXPORT pooltune NAMESPACE pooltune:: FILE pooltuneTargets.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/pooltune)
install(FILES ${package}/pooltuneConfig.cmake ${package}/pooltuneConfigVersion.cmake ${package}/pooltuneAddKernels.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/pooltune)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(FILES ${POOLTUNE_HALIDE_PREFIX}/share/doc/Halide/LICENSE.txt TYPE DOC RENAME LICENSE.Halide OPTIONAL)
