find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(tl-expected REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(weir_codecs REQUIRED IMPORTED_TARGET libdeflate liblz4 libzstd snappy zlib)
pkg_check_modules(weir_isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(weir_re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(weir_xxhash REQUIRED IMPORTED_TARGET libxxhash)

# Its own CMake package names the target differently in versions 3 and 4.
find_path(WEIR_UTFCPP_INCLUDE utf8cpp/utf8.h REQUIRED)
add_library(utfcpp::utfcpp INTERFACE IMPORTED)
target_include_directories(utfcpp::utfcpp INTERFACE ${WEIR_UTFCPP_INCLUDE})

# Debian's package has no file for CMake or pkg-config.
find_path(WEIR_WSLAY_INCLUDE wslay/wslay.h REQUIRED)
find_library(WEIR_WSLAY_LIBRARY wslay REQUIRED)
add_library(wslay::wslay UNKNOWN IMPORTED)
set_target_properties(wslay::wslay PROPERTIES IMPORTED_LOCATION ${WEIR_WSLAY_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${WEIR_WSLAY_INCLUDE})

# Nor has this one.
find_path(WEIR_CCTZ_INCLUDE cctz/time_zone.h REQUIRED)
find_library(WEIR_CCTZ_LIBRARY cctz REQUIRED)
add_library(cctz::cctz UNKNOWN IMPORTED)
set_target_properties(cctz::cctz PROPERTIES IMPORTED_LOCATION ${WEIR_CCTZ_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${WEIR_CCTZ_INCLUDE})

include(${CMAKE_CURRENT_LIST_DIR}/Raft.cmake)
