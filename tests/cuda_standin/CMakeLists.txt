# A folder of its own, so that only a program that asks for the stand-in finds it. It is never installed.
set(standin_directory ${CMAKE_CURRENT_BINARY_DIR}/lib)

add_library(pooltune_cuda_standin SHARED
    driver/allocations.cpp driver/contexts.cpp driver/control.cpp driver/devices.cpp driver/graphs.cpp
    driver/kernels.cpp driver/streams.cpp
    ptx/control_flow.cpp ptx/conversions.cpp ptx/data_movement.cpp ptx/executor.cpp ptx/float_instructions.cpp
    ptx/instruction_set.cpp ptx/integer_instructions.cpp ptx/memory.cpp ptx/parser.cpp)
target_link_libraries(pooltune_cuda_standin PRIVATE pooltune_options Threads::Threads)
# Optimised in every build type, since other tests spend their time here.
target_compile_options(pooltune_cuda_standin PRIVATE -O2 -ffp-contract=off)
set_target_properties(pooltune_cuda_standin PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${standin_directory})
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(pooltune_cuda_standin PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

# What a test links to use control.h.
add_library(pooltune_cuda_standin_control INTERFACE)
add_dependencies(pooltune_cuda_standin_control pooltune_cuda_standin)
target_link_libraries(pooltune_cuda_standin_control INTERFACE ${CMAKE_DL_LIBS})
target_compile_definitions(pooltune_cuda_standin_control INTERFACE
    POOLTUNE_CUDA_STANDIN="${standin_directory}/libcuda.so.1"
    POOLTUNE_CUDA_STANDIN_DIRECTORY="${standin_directory}")

pooltune_add_tests(cuda_standin_tests SOURCES standin_test.cpp LIBRARIES pooltune_cuda_standin_control Threads::Threads)

add_executable(cuda_declarations_test declarations_test.cpp)
target_link_libraries(cuda_declarations_test PRIVATE pooltune_options)
target_compile_options(cuda_declarations_test PRIVATE -O0)
set_target_properties(cuda_declarations_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
find_path(POOLTUNE_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(POOLTUNE_CUDA_INCLUDE_DIR)
    target_include_directories(cuda_declarations_test SYSTEM PRIVATE ${POOLTUNE_CUDA_INCLUDE_DIR})
    target_compile_definitions(cuda_declarations_test PRIVATE CUDA_HEADER="${POOLTUNE_CUDA_INCLUDE_DIR}/cuda.h")
endif()
add_test(NAME CudaDeclarations.MatchTheToolkit COMMAND cuda_declarations_test)
set_tests_properties(CudaDeclarations.MatchTheToolkit PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped")
