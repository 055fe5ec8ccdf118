pooltune_add_tests(runtime_tests
    SOURCES c_api_test.cpp host_test.cpp indices_test.cpp known_faults_test.cpp known_value_faults_test.cpp
        large_test.cpp lookup_test.cpp nan_watch_test.cpp
    LIBRARIES pooltune_measure pooltune_test_support)
add_dependencies(runtime_tests pooltune_marker_library pooltune_runtime_shared)
target_compile_definitions(runtime_tests PRIVATE
    MARKER_LIBRARY="$<TARGET_FILE:pooltune_marker_library>" SHARED_RUNTIME="$<TARGET_FILE:pooltune_runtime_shared>")

add_test(NAME SharedLibrary.ExportsOnlyTheApiAndNeedsNoOtherLibrary COMMAND ${CMAKE_COMMAND}
    -DLIBRARY=$<TARGET_FILE:pooltune_runtime_shared> -DHEADER=${PROJECT_SOURCE_DIR}/runtime/include/pooltune/pooltune.h
    -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_shared_library.cmake)
