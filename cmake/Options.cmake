set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a small file's build time goes on the headers and templates that its neighbours need too.
# So a target's files compile in batches, and names that are local to them must not collide.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
# GCC takes a batched source file for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# These passes cost GCC more time than they save Weir, and so does collecting its garbage early.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fno-inline-functions;-fno-schedule-insns2;-fno-devirtualize-speculatively>"
                    $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)

# The simulator is several times slower unoptimised, which a project that fetches it has not asked for.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

find_program(WEIR_CCACHE ccache)
if(WEIR_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${WEIR_CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Clang 19 reports the deprecated buffer that libstdc++ 12 itself uses in std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# weir_optimise_lightly(TARGET...): for code in which a run spends little of its time. At -O0 its
# copies of inline functions would replace the optimised ones in the whole program.
function(weir_optimise_lightly)
  if(CMAKE_BUILD_TYPE STREQUAL Debug OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
    return()
  endif()
  foreach(name IN LISTS ARGN)
    target_compile_options(${name} PRIVATE -O1)
  endforeach()
endfunction()

# weir_library(NAME SOURCES... [COLD SOURCES...] [USES LIBRARIES...]): a static library that includes
# from the root. Its cold sources are optimised lightly.
function(weir_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COLD;USES")
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PUBLIC ${arg_USES})
  if(arg_COLD)
    add_library(${name}_cold OBJECT ${arg_COLD})
    target_link_libraries(${name}_cold PRIVATE ${arg_USES})
    target_compile_definitions(${name}_cold PRIVATE $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
    weir_optimise_lightly(${name}_cold)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_cold>)
  endif()
endfunction()

# weir_parser(NAME SOURCES... [USES LIBRARIES...]): code that reads a command line.
function(weir_parser name)
  weir_library(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
  weir_optimise_lightly(${name})
  target_compile_definitions(${name} PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
endfunction()
