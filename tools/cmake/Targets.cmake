# How a folder becomes a target. Sources are globbed, and compiled several to a unit because parsing the protobuf and
# standard headers would otherwise be most of the build. So names private to a file must be unique in its folder.

function(pt_add_sources target folder level)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  # Targets of their own, in Cuda.cmake and Cluster.cmake.
  list(FILTER sources EXCLUDE REGEX "/trainer/(compute/cuda|cluster/grpc|cluster/mpi)/[^/]*$|/pserver/main.cc$")
  target_sources(${target} PRIVATE ${sources})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${level}>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()

# HOT marks a folder whose loops run once per id or value.
function(pt_library name)
  cmake_parse_arguments(ARG "HOT" "" "LINKS" ${ARGN})
  add_library(pt_${name} STATIC)
  pt_add_sources(pt_${name} trainer/${name} $<IF:$<BOOL:${ARG_HOT}>,-O2,-O1>)
  # Unless asked, GCC vectorises only loops whose count it knows.
  target_compile_options(pt_${name} PRIVATE $<$<BOOL:${ARG_HOT}>:-ftree-vectorize>)
  target_link_libraries(pt_${name} PUBLIC ${ARG_LINKS})
endfunction()

# Not -O0: the linker keeps the first copy of an inline function that it meets, and the hot folders would call it.
function(pt_program name folder)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  add_executable(${name})
  pt_add_sources(${name} ${folder} -O1)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
endfunction()

function(pt_proto_library target folder)
  file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${folder}/*.proto)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/generated)
  add_library(${target} STATIC)
  foreach(schema ${schemas})
    string(REPLACE ".proto" ".pb" stem ${CMAKE_BINARY_DIR}/generated/${schema})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPENDS ${schema} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       COMMAND ${PROTOC} --cpp_out=${CMAKE_BINARY_DIR}/generated ${schema})
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
  target_compile_options(${target} PRIVATE -O1 -w)
  target_link_libraries(${target} PUBLIC pt_dependencies)
endfunction()
