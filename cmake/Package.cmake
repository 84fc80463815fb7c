# The three targets that other projects link, and their installation.

# weir_public(NAME LIBRARIES...): weir::NAME, which shows the headers of include/weir and no others.
function(weir_public name)
  add_library(weir_public_${name} INTERFACE)
  add_library(weir::${name} ALIAS weir_public_${name})
  set_target_properties(weir_public_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(weir_public_${name} INTERFACE cxx_std_20)
  target_include_directories(weir_public_${name} INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(weir_public_${name} INTERFACE tl::expected)
  foreach(library IN LISTS ARGN)
    target_link_libraries(weir_public_${name} INTERFACE $<LINK_ONLY:${library}>)
  endforeach()
endfunction()

include(GNUInstallDirs)
weir_public(client weir_run)
weir_public(server weir_serve)
weir_public(sim weir_sim)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# Those, and every library of ours that they need.
set(pending weir_run weir_serve weir_sim)
set(libraries)
while(pending)
  list(POP_FRONT pending library)
  if(library MATCHES "^weir_" AND NOT library IN_LIST libraries)
    list(APPEND libraries ${library})
    get_target_property(used ${library} LINK_LIBRARIES)
    list(APPEND pending ${used})
  endif()
endwhile()

set(WEIR_ARCHIVES ${CMAKE_INSTALL_LIBDIR}/weir)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(TARGETS weir weir-sim COMPONENT programs)
install(DIRECTORY include/weir TYPE INCLUDE)
install(TARGETS weir_public_client weir_public_server weir_public_sim ${libraries} EXPORT weir
        ARCHIVE DESTINATION ${WEIR_ARCHIVES})
install(EXPORT weir NAMESPACE weir:: FILE weir-targets.cmake DESTINATION ${package})

# A libraft that was unpacked goes away with the build, so the installed tree needs a copy.
set(WEIR_INSTALLED_RAFT ${WEIR_RAFT_LIBRARY})
if(WEIR_RAFT_UNPACKED)
  install(FILES ${WEIR_RAFT_LIBRARY} DESTINATION ${WEIR_ARCHIVES})
  set(WEIR_INSTALLED_RAFT "\${PACKAGE_PREFIX_DIR}/${WEIR_ARCHIVES}/libraft.a")
endif()

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/weir-config.cmake.in weir-config.cmake
                              INSTALL_DESTINATION ${package})
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weir-config.cmake ${PROJECT_BINARY_DIR}/weir-config-version.cmake
        DESTINATION ${package})

include(cmake/Notices.cmake)
include(cmake/Debian.cmake)
