add_subdirectory(Host)
