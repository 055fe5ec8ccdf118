# One test for each file, on the build tree's package.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
    cmake_path(GET file STEM stem)
    string(REGEX REPLACE "^test_" "Python." name ${stem})
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${file})
    # pytest exits with 5 when a whole file is skipped, as for want of PyTorch.
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 5
        ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
set_property(TEST Python.cuda APPEND PROPERTY ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:pooltune_cuda_standin>")
