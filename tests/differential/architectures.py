"""Architectures from timm, torchvision and transformers, most cut down to a few layers, with seeded weights."""

import timm
import torch
import transformers
from library_models import ByName, recipes_for
from torch import nn
from torchvision import models
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from weights import unsettle

TOLERANCE = 2e-4


def pictures(side, *before):
    return lambda: (torch.randn(2, 3, *before, side, side),)


def from_timm(name, side=64, **settings):
    return lambda: timm.create_model(name, num_classes=10, **settings), pictures(side), "script export"


TIMM = {
    "beit": from_timm("beit_base_patch16_224", img_size=64, depth=2, embed_dim=48),
    "cait": from_timm("cait_xxs24_224", img_size=64, depth=2),
    "convnext_v2": from_timm("convnextv2_atto", depths=(1, 1, 1, 1)),
    "edgenext": from_timm("edgenext_xx_small", depths=(1, 2, 2, 2)),
    "efficientnet_same_padding": from_timm("tf_efficientnet_lite0", 67),
    "efficientvit": from_timm("efficientvit_b0"),
    "eva02": from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "focalnet": from_timm("focalnet_tiny_srf"),
    "ghostnet": from_timm("ghostnet_050"),
    "halonet": from_timm("eca_halonext26ts", 256),
    "levit": from_timm("levit_128s", img_size=64, depth=(1, 1, 1)),
    "mixer": from_timm("gmlp_ti16_224", img_size=64),
    "mobilenet_v4": from_timm("mobilenetv4_conv_small_050"),
    "mobilevit": from_timm("mobilevit_xxs", 96),
    "nfnet": from_timm("test_nfnet"),
    "resnest": from_timm("resnest14d"),
    "swin_v2": from_timm(
        "swinv2_tiny_window8_256", img_size=64, depths=(2, 2), num_heads=(2, 4), embed_dim=16, window_size=4
    ),
    "volo": from_timm("volo_d1_224", img_size=64),
    "xcit": from_timm("xcit_nano_12_p16_224", depth=2),
}


def detector(kind, **settings):
    def build():
        backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, norm_layer=nn.BatchNorm2d, **pyramid)
        return Detections(kind(backbone, num_classes=3, min_size=96, max_size=128, **settings))

    is_dense = kind in (models.detection.RetinaNet, models.detection.FCOS)
    pyramid = {"returned_layers": [2, 3, 4], "extra_blocks": models.detection.retinanet.LastLevelP6P7(256, 256)}
    pyramid = pyramid if is_dense else {}
    return build, lambda: ([torch.rand(3, 80, 100)],), "script"


class Detections(nn.Module):
    """A detector gives its losses too, but only when scripted."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images: list[torch.Tensor]):
        if torch.jit.is_scripting():
            return self.model(images)[1]
        return self.model(images)


def raft_inputs():
    return torch.rand(1, 3, 128, 128), torch.rand(1, 3, 128, 128)


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = models.optical_flow.raft_small()

    def forward(self, before, after):
        return self.model(before, after, num_flow_updates=2)


def video_swin():
    return models.video.SwinTransformer3d([2, 4, 4], 16, [2, 2], [2, 4], [2, 3, 3], num_classes=10)


def maxvit():
    return models.MaxVit((64, 64), 16, 4, [16, 32], [1, 1], 8, 0.0, num_classes=10)


FEW_REGIONS = {"rpn_post_nms_top_n_test": 6, "box_detections_per_img": 3}
TORCHVISION = {
    "densenet": (lambda: models.DenseNet(8, (2, 2), 16, num_classes=10), pictures(48), "script export"),
    "fcos": detector(models.detection.FCOS, score_thresh=0.01, detections_per_img=5),
    "keypoint_rcnn": detector(models.detection.KeypointRCNN, num_keypoints=3, **FEW_REGIONS),
    "lraspp": (
        lambda: models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None),
        pictures(65),
        "script export",
    ),
    "mask_rcnn": detector(models.detection.MaskRCNN, **FEW_REGIONS),
    "maxvit": (maxvit, pictures(64), "script export"),
    "raft": (Flow, raft_inputs, "script export"),
    "retinanet": detector(models.detection.RetinaNet, score_thresh=0.001, detections_per_img=5),
    "video_resnet": (lambda: models.video.r2plus1d_18(num_classes=10), pictures(24, 4), "script"),
    "video_swin": (video_swin, pictures(32, 4), "trace export"),
}

# Each configuration reads the names that it knows.
SMALL = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
SMALL |= {"pad_token_id": 0, "use_cache": False, "initializer_range": 0.1}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
SEQUENCES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
SEQUENCES |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}

INPUTS = {
    "input_ids": lambda: torch.randint(3, 99, (2, 12)),
    "attention_mask": lambda: (torch.arange(12) < torch.randint(6, 12, (2, 1))).long(),
    "decoder_input_ids": lambda: torch.randint(3, 99, (2, 5)),
    "pixel_values": lambda: torch.randn(2, 3, 64, 64),
    "input_values": lambda: torch.randn(2, 2400),
}
TEXT = "input_ids attention_mask"


def from_transformers(kind, inputs, outputs, formats="trace export", **settings):
    def build():
        model = getattr(transformers, kind)
        return ByName(model(model.config_class(**settings)), inputs, outputs)

    return build, lambda: tuple(INPUTS[name]() for name in inputs.split()), formats


def encoder(kind, inputs=TEXT, **settings):
    return from_transformers(kind, inputs, "last_hidden_state", **SMALL | settings)


def decoder(kind, inputs=TEXT, **settings):
    return from_transformers(kind, inputs, "logits", **SMALL | settings)


def resnet_backbone():
    return transformers.ResNetConfig(embedding_size=8, out_features=["stage2", "stage3", "stage4"], **STAGES)


def detr(kind, **settings):
    settings = SEQUENCES | {"backbone_config": resnet_backbone(), "num_queries": 6} | settings
    return from_transformers(kind, "pixel_values", "logits pred_boxes", **settings)


PICTURE = SMALL | {"image_size": 64, "patch_size": 16}
TRANSFORMERS = {
    "bart": decoder("BartForConditionalGeneration", f"{TEXT} decoder_input_ids", **SEQUENCES),
    "bloom": decoder("BloomForCausalLM", formats="export"),
    "clip": from_transformers(
        "CLIPModel", f"{TEXT} pixel_values", "logits_per_image", text_config=SMALL, vision_config=PICTURE
    ),
    "deberta_v2": encoder("DebertaV2Model", relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]),
    "deformable_detr": detr("DeformableDetrForObjectDetection", decoder_layers=2),
    "detr": detr("DetrForObjectDetection"),
    "dinov2": encoder("Dinov2Model", "pixel_values", image_size=48, patch_size=8),
    "fnet": encoder("FNetModel", "input_ids"),
    "gemma3": decoder("Gemma3ForCausalLM", sliding_window=4, **GROUPED),
    "longformer": encoder("LongformerModel", formats="trace", attention_window=4),
    "mamba": decoder("MambaForCausalLM", "input_ids", state_size=4),
    "mixtral": decoder("MixtralForCausalLM", num_local_experts=4, **GROUPED),
    "mobilebert": encoder("MobileBertModel", embedding_size=16, intra_bottleneck_size=16, num_feedforward_networks=2),
    "modernbert": encoder("ModernBertModel", local_attention=4),
    "qwen3": decoder("Qwen3ForCausalLM", **GROUPED),
    "segformer": from_transformers(
        "SegformerForSemanticSegmentation", "pixel_values", "logits", num_attention_heads=[1, 2, 2, 4], **STAGES
    ),
    "t5": decoder("T5ForConditionalGeneration", f"{TEXT} decoder_input_ids", d_kv=8, d_ff=48),
    "wavlm": encoder("WavLMModel", "input_values", conv_dim=[16] * 7, num_conv_pos_embeddings=16),
}


def recipes(seed, amount):
    for name, (build, draw, formats) in (TIMM | TORCHVISION | TRANSFORMERS).items():

        def module_and_calls(build=build, draw=draw):
            return unsettle(build(), draw()), [draw()]

        yield from recipes_for(name, module_and_calls, formats, TOLERANCE)
