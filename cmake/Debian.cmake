# The Debian package: `cpack --config build/release/CPackConfig.cmake`. It holds the programs, and
# these files, which a plain `cmake --install` leaves out.

set(only_in_package COMPONENT service EXCLUDE_FROM_ALL)
install(FILES packaging/weir.toml DESTINATION /etc/weir ${only_in_package})
install(FILES packaging/weir.service DESTINATION /lib/systemd/system ${only_in_package})
install(FILES packaging/weir.sysusers DESTINATION lib/sysusers.d RENAME weir.conf ${only_in_package})
install(FILES packaging/weir.tmpfiles DESTINATION lib/tmpfiles.d RENAME weir.conf ${only_in_package})
install(DIRECTORY docs/ DESTINATION share/doc/weir ${only_in_package})

set(CPACK_PACKAGE_CONTACT "unspecified" CACHE STRING "The Debian package's maintainer: NAME <ADDRESS>")
set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL programs service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated message broker with a deterministic simulator")
set(CPACK_PACKAGE_DESCRIPTION
    "weir serves streams, queues, subscriptions and partitioned state.\nweir-sim runs the same core under seeded faults, and checks its promises.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "tzdata, systemd | systemd-standalone-sysusers | systemd-sysusers, systemd | systemd-standalone-tmpfiles | systemd-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS graphviz)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA packaging/conffiles packaging/postinst packaging/prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
