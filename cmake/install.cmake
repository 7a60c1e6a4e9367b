include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dodiff)
install(TARGETS dodiff EXPORT dodiff)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT dodiff NAMESPACE dodiff:: FILE dodiffConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(dodiffConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/dodiffConfigVersion.cmake DESTINATION ${package_dir})
