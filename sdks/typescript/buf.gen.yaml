version: v2
clean: true
inputs:
  - directory: ../../proto
    types: [fleetward.v1.Gateway, fleetward.v1.Remediator]
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/generated
    strategy: all
    opt:
      - annotateFilesWithVersion=false
      - comments=false
      - enumsAsLiterals=true
      - exportCommonSymbols=false
      - importSuffix=.js
      - outputJsonMethods=false
      - outputPartialMethods=false
      - outputServices=generic-definitions
      - removeEnumPrefix=true
      - stringEnums=true
      - useOptionals=all
