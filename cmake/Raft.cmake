# raft::raft: cowsql's libraft, in the one version whose defects core/consensus guards against.
#
# The system's is used if it has that version. Otherwise tools/setup unpacks one, or says what to
# install. The archive is preferred, so that no upgrade of the system changes the library under a
# node. -DWEIR_RAFT_LIBRARY=FILE chooses the other.

function(weir_is_our_raft result directory)
  file(STRINGS ${directory}/raft.h parts REGEX "^#define RAFT_VERSION_(MAJOR|MINOR|RELEASE) ")
  list(TRANSFORM parts REPLACE ".* " "")
  if(NOT parts STREQUAL "0;22;1")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(unpacked ${PROJECT_SOURCE_DIR}/build/deps/usr/include ${PROJECT_BINARY_DIR}/deps/usr/include)
find_path(WEIR_RAFT_INCLUDE raft.h PATHS ${unpacked} VALIDATOR weir_is_our_raft)
if(NOT WEIR_RAFT_INCLUDE)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/setup raft ${PROJECT_BINARY_DIR}/deps
                  COMMAND_ERROR_IS_FATAL ANY)
  find_path(WEIR_RAFT_INCLUDE raft.h PATHS ${unpacked} VALIDATOR weir_is_our_raft REQUIRED)
endif()

# Only under the header's prefix: a library elsewhere may have another version.
cmake_path(GET WEIR_RAFT_INCLUDE PARENT_PATH prefix)
find_library(WEIR_RAFT_LIBRARY NAMES libraft.a raft PATHS ${prefix} NO_DEFAULT_PATH
             PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib REQUIRED)

set(WEIR_RAFT_UNPACKED FALSE)
if(WEIR_RAFT_INCLUDE MATCHES "/deps/usr/include/?$")
  set(WEIR_RAFT_UNPACKED TRUE)
endif()

add_library(raft::raft UNKNOWN IMPORTED)
set_target_properties(raft::raft PROPERTIES IMPORTED_LOCATION ${WEIR_RAFT_LIBRARY}
                                            INTERFACE_INCLUDE_DIRECTORIES ${WEIR_RAFT_INCLUDE})
