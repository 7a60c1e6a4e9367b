dodiff_module(io AFTER catalogue
  UNITS "arrays model" ". csv"
  SMALL arrays/array_files arrays/npy arrays/npz arrays/safetensors csv/layout export_c files json model/
  SOURCES
    arrays/array_entry.cpp
    arrays/array_files.cpp
    arrays/array_reader.cpp
    arrays/npy.cpp
    arrays/npz.cpp
    arrays/safetensors.cpp
    arrays/stored_array.cpp
    csv/csv_text.cpp
    csv/grid.cpp
    csv/layout.cpp
    csv/numerals.cpp
    csv/numeric_columns.cpp
    csv/sheet.cpp
    csv/table.cpp
    csv/tabs.cpp
    export_c.cpp
    files.cpp
    gzip_reader.cpp
    idx.cpp
    json.cpp
    matrix_market.cpp
    model/flatten.cpp
    model/migration.cpp
    model/model_file.cpp
    model/rebuild.cpp
    model/saved_model.cpp
    text_file.cpp
    trace.cpp
  LIBRARIES ZLIB::ZLIB ${DODIFF_CSV_LIBRARY} ${DODIFF_ZIP_LIBRARY}
  HEADERS nlohmann_json::nlohmann_json)
target_include_directories(dodiff_io SYSTEM PRIVATE ${DODIFF_CSV_INCLUDE_DIR} ${DODIFF_ZIP_INCLUDE_DIR})
dodiff_has_no_kernels(io)
