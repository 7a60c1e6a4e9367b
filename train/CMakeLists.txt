dodiff_module(train AFTER io SOURCES minimize.cpp)
