# Installs the licences of Weir's dependencies into share/doc/weir/notices. They are collected when
# Weir is installed or packaged, from the Debian packages that it was built with.

# NAME=HEADER for each library that is linked into the programs, or compiled into them.
set(dependencies
    asio=asio.hpp boost=boost/version.hpp cctz=cctz/time_zone.h cli11=CLI/CLI.hpp
    expected=tl/expected.hpp fmt=fmt/core.h isa-l=isa-l/crc.h json=nlohmann/json.hpp
    libdeflate=libdeflate.h lz4=lz4frame.h
    openssl=openssl/ssl.h rapidcheck=rapidcheck.h re2=re2/re2.h snappy=snappy-c.h
    tomlplusplus=toml++/toml.h utfcpp=utf8cpp/utf8.h wslay=wslay/wslay.h
    xxhash=xxhash.h zlib=zlib.h zstd=zstd.h)

# NAME=FILE, where the package that owns the file has the notice.
set(owned libraft=${WEIR_RAFT_INCLUDE}/raft.h)
foreach(dependency IN LISTS dependencies)
  string(REGEX MATCH "(.*)=(.*)" dependency ${dependency})
  set(name ${CMAKE_MATCH_1})
  find_file(WEIR_HEADER_${name} ${CMAKE_MATCH_2})
  mark_as_advanced(WEIR_HEADER_${name})
  list(APPEND owned ${name}=${WEIR_HEADER_${name}})
endforeach()
if(mimalloc_DIR)
  list(APPEND owned mimalloc=${mimalloc_DIR}/mimalloc-config.cmake)
endif()
list(JOIN owned "\" \"" arguments)

install(CODE "execute_process(COMMAND \"${PROJECT_SOURCE_DIR}/tools/collect-notices\"
                              \"${PROJECT_BINARY_DIR}\" \"${arguments}\"
                              COMMAND_ERROR_IS_FATAL ANY)" COMPONENT programs)
install(DIRECTORY ${PROJECT_BINARY_DIR}/notices DESTINATION share/doc/weir COMPONENT programs)
