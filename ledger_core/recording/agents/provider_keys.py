"""Keeps every model provider's key from a command. The names are those that the SDKs and LiteLLM read."""

import os
import re
from collections.abc import Callable, Mapping

from ledger_core.inputs.credentials import SHORTEST_KEY
from ledger_core.subprocess import environment_for_others
from ledger_core.wire.registry import PROVIDERS

STAND_IN = "the-recording-proxy-adds-the-key"

# Any key that has one of these as a word of its name is for a model.
_PROVIDERS = """
    AI21 AI_GATEWAY AIHUBMIX AIML AIMLAPI ALEPH_ALPHA ALEPHALPHA AMAZON_NOVA ANTHROPIC ANYSCALE ARK
    AZURE_AI AZURE_INFERENCE AZURE_OPENAI BASETEN BEDROCK BIGMODEL BYTEZ CEREBRAS CHATGPT CHUTES CLARIFAI
    CLAUDE CLF_AI_GATEWAY CODESTRAL CODEX COHERE COMETAPI COMPACTIFAI CORTECS CRUSOE DASHSCOPE DEEPINFRA
    DEEPSEEK DOCKER_MODEL_RUNNER EDENAI EMPOWER FAL FEATHERLESS FIREWORKS FIREWORKSAI FRIENDLI FRIENDLIAI
    GALADRIEL GEMINI GIGACHAT GITHUB_COPILOT GITHUB_MODELS GMI GOOGLE_GENAI GOOGLE_GENERATIVE_AI
    GOOGLE_VERTEX GRADIENT_AI GROK GROQ HELICONE HF HOSTED_VLLM HUAWEI_MAAS HUGGING_FACE HUGGINGFACE
    HUGGINGFACEHUB HYPERBOLIC INCEPTION KIMI LEMONADE LITELLM LLAMAFILE LLAMAGATE LLM LM_STUDIO MARITALK
    MINIMAX MISTRAL MODELSCOPE MOONSHOT MORPH NANOGPT NEBIUS NLP_CLOUD NOVITA NSCALE NVIDIA OLLAMA OPENAI
    OPENCODE OPENROUTER PALM PARASAIL PERPLEXITY PERPLEXITYAI POE PORTKEY PPLX PREDIBASE PUBLICAI QWEN
    QWENCLOUD REKA REPLICATE SAMBANOVA SARVAM SGLANG SILICONFLOW TOGETHER TOGETHERAI V0 VENICE
    VERCEL_AI_GATEWAY VERTEX VERTEXAI VLLM VOLCENGINE VOYAGE WATSONX XAI XIAOMI_MIMO XINFERENCE ZAI ZHIPUAI
"""
# These sell tools too, so only the very names that open a model count.
_WHOLE_NAMES = """
    AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK AWS_CONTAINER_AUTHORIZATION_TOKEN AWS_SECRET_ACCESS_KEY
    AWS_SESSION_TOKEN AWS_WEB_IDENTITY_TOKEN_FILE AZURE_AD_TOKEN AZURE_API_KEY AZURE_CLIENT_SECRET
    AZURE_FEDERATED_TOKEN_FILE AZURE_PASSWORD CLOUDFLARE_API_KEY CO_API_KEY DATABRICKS_API_KEY
    DATABRICKS_CLIENT_SECRET DATABRICKS_TOKEN DATAROBOT_API_TOKEN GITHUB_API_KEY GOOGLE_API_KEY
    GOOGLE_APPLICATION_CREDENTIALS HEROKU_API_KEY LAMBDA_API_KEY LLAMA_API_KEY META_API_KEY OR_API_KEY
    OVHCLOUD_API_KEY SCW_SECRET_KEY SNOWFLAKE_JWT SYNTHETIC_API_KEY TENCENT_API_KEY VERCEL_OIDC_TOKEN
    WX_API_KEY
"""
_NAME_OF_A_KEY = re.compile(
    rf"(?=.*(?<![A-Z])({'|'.join(_PROVIDERS.split())})((API)?KEY)?(?![A-Z]))"
    r".*(KEYS?|(?<![A-Z])(TOKEN|SECRET|CREDENTIALS?))(?![A-Z]).*"
    rf"|{'|'.join(_WHOLE_NAMES.split())}",
    re.IGNORECASE,
)


def led_to(url_of: Callable[[str], str], *runs_keys: str | None) -> dict[str, str]:
    """Our environment, with each provider's SDK led to the address for its wire, and given no real key."""
    variables = without_keys(environment_for_others(), *runs_keys)
    for provider in PROVIDERS.values():
        variables |= dict.fromkeys(provider.base_url_variables, url_of(provider.name))
        for position, name in enumerate(provider.key_variables):
            if position == 0 or name in os.environ:
                variables[name] = STAND_IN
        variables.pop(provider.headers_variable or "", None)  # The proxy adds those of the run's server.
    for name in ("NO_PROXY", "no_proxy"):
        variables[name] = ",".join(
            filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"))
        )
    return variables


def without_keys(variables: Mapping[str, str], *runs_keys: str | None) -> dict[str, str]:
    """Where a client would insist on a key, it finds the stand-in. A false token would do harm, so goes."""
    named = {name: value.strip() for name, value in variables.items() if _NAME_OF_A_KEY.fullmatch(name)}
    keys = [key for key in (*named.values(), *runs_keys) if key and len(key) >= SHORTEST_KEY]
    kept = {}
    for name, value in variables.items():
        if name not in named and not any(key in value for key in keys):
            kept[name] = value
        elif name.upper().endswith("API_KEY") or value.strip() in runs_keys:
            kept[name] = STAND_IN
    return kept
