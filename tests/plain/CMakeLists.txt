target_sources(dodiff_tests PRIVATE
  attention.cpp
  factorizations.cpp
  hard_rows.cpp
  indexing.cpp
  primitives.cpp
  random.cpp
  reductions.cpp
  systems.cpp
  tensor.cpp
  test_plain.cpp
  windows.cpp)
