dodiff_module(io AFTER broadcast
  SOURCES built_in_ops.cpp idx.cpp
  LIBRARIES ZLIB::ZLIB)
