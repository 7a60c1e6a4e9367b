dodiff_module(io AFTER broadcast
  SOURCES built_in_ops.cpp idx.cpp trace.cpp
  LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
