"""Names the function that builds each of our models, by a string, so that none is imported."""

TIMM = "fedrepro.models.timm_model:timm_model"
MODELS = {
    "mlp": "fedrepro.models.mlp:mlp",
    "cnn": "fedrepro.models.cnn:cnn",
    "small-cnn": "fedrepro.models.small_cnn:small_cnn",
    "lenet": "fedrepro.models.lenet:lenet",
    "hics-cnn": "fedrepro.models.hics_cnn:hics_cnn",
    "resnet8": "fedrepro.models.resnet8:resnet8",
    "resnet18": "fedrepro.models.resnet:resnet18",
}
