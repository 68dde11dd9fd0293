model_list:
  - model_name: gpt-4o-mini
    litellm_params:
      model: openai/gpt-4o-mini
      api_key: os.environ/OPENAI_API_KEY

guardrails:
  - guardrail_name: fleetward
    litellm_params:
      guardrail: generic_guardrail_api
      mode: [pre_call, post_call]
      default_on: true
      api_base: os.environ/FLEETWARD_URL
      api_key: os.environ/FLEETWARD_TOKEN
      extra_headers: [x-fleetward-agent]
      # Without these two, a streamed tool call reaches the agent before it is checked.
      streaming_end_of_stream_only: true
      streaming_buffer_until_moderated: true

litellm_settings:
  callbacks: [fleetward_usage]

callback_settings:
  fleetward_usage:
    callback_type: generic_api
    endpoint: os.environ/FLEETWARD_USAGE_URL
    headers:
      x-api-key: os.environ/FLEETWARD_TOKEN
    max_retries: 5
