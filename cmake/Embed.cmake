# A script: cmake -DFOLDER=DIR -DNAMES=A,B -DOUTPUT=FILE -P Embed.cmake
# Writes the source of `api::built_in_file`, which gives the text files NAMES of FOLDER.
string(REPLACE "," ";" names "${NAMES}")
set(source "#include \"core/frontends/api/files.h\"\n\n")
string(APPEND source "std::optional<std::string_view> weir::api::built_in_file(std::string_view name) {\n")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND source "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE ${OUTPUT} "${source}  return std::nullopt;\n}\n")
