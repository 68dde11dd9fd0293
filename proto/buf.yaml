version: v2
lint:
  use:
    - STANDARD
  except:
    # A call and its streamed twin share their messages, and a record is its own answer.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    # `Remediator` and `Gateway` are the product's words.
    - SERVICE_SUFFIX
