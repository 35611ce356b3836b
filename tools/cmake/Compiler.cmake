# Language level, warnings and where outputs land.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

# Where a relocatable tree has its shared libraries.
set(PT_BUNDLE_FOLDER lib/paddle_trainer)
set(CMAKE_INSTALL_RPATH $ORIGIN/../${PT_BUNDLE_FOLDER})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# An RPATH, unlike a RUNPATH, also serves the libraries that libraries need.
string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--disable-new-dtags")

# No -march: the kernels choose their instruction set at run time. Optimisation levels are set per target.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror;-Wno-missing-field-initializers>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
add_compile_definitions(NDEBUG)
