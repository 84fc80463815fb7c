find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# Where the system's libraft is not 0.22.1, tools/setup unpacks that version under build/deps.
set(WEIR_DEPS ${PROJECT_SOURCE_DIR}/build/deps/usr)
find_path(WEIR_RAFT_INCLUDE raft.h HINTS ${WEIR_DEPS}/include REQUIRED)
find_library(WEIR_RAFT_LIBRARY libraft.a HINTS ${WEIR_DEPS}/lib/${CMAKE_LIBRARY_ARCHITECTURE} REQUIRED)
add_library(raft::raft STATIC IMPORTED)
set_target_properties(raft::raft PROPERTIES IMPORTED_LOCATION ${WEIR_RAFT_LIBRARY}
                                            INTERFACE_INCLUDE_DIRECTORIES ${WEIR_RAFT_INCLUDE})
