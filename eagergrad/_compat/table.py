"""The names that only have to exist, by the module that PyTorch has them in. None of them pretends to work.

    name                a stand-in, which raises by name when it is used. With a capital, it is a class.
    name=answer         the true answer for this framework, from `answers.py` or `helpers.py`
    name=module:other   something that eagergrad has elsewhere

A module that has no file is made from its row. One that has a file must call `_lazy.attach`.

Add a name only if libraries need it to import, or to find that they are not in some special mode. Any other missing
name raises as it is, and adding it would mislead code that asks `hasattr` before it chooses a path.
"""

ROWS = {
    "": """
        _assert=assert_true _assert_async=assert_async _check=check _check_with=check_with _check_tensor_all=check_all
        _check_tensor_all_with=check_all_with _shape_as_tensor=shape_as_tensor _softmax_backward_data=softmax_gradient
        sym_float=FLOAT sym_int=INT sym_max=MAX sym_min=MIN sym_not=NOT sym_sum=SUM
        get_device_module=get_device_module legacy_contiguous_format=:contiguous_format torch=itself
        _check_is_size=check_is_size _VF=itself dsmm=:mm
        compiled_with_cxx11_abi=false init_num_threads=hint is_vulkan_available=false set_flush_denormal=false
        has_lapack=TRUE has_mkl=FALSE has_openmp=FALSE has_spectral=TRUE
        Event Stream SymBool SymFloat SymInt Tag PyTorchFileReader TensorType Future=_C:Future
        ScriptModule=jit:ScriptModule
        ScriptFunction=jit:ScriptFunction ScriptObject Graph=_C:Graph Value=_C:Value Node=_C:Node
        complex32 chalf=:complex32 qint8 qint32 quint8 quint4x2 quint2x4
        int1 int2 int3 int4 int5 int6 int7 uint1 uint2 uint3 uint4 uint5 uint6 uint7 float4_e2m1fn_x2
        jagged sparse_bsc sparse_bsr sparse_csc sparse_csr
        per_channel_affine per_channel_symmetric per_tensor_affine per_tensor_symmetric
        """,
    "__config__": "show=describe_build",
    "types": """
        _bool=BOOL _device=:device _dtype=:dtype _float=FLOAT _int=INT _layout=:layout _size=SIZE
        FileLike=FILE_LIKE Storage
        """,
    # The compiled core, and private helpers
    "_C": """
        _TensorBase=:Tensor TensorBase=:Tensor _TensorMeta=TENSOR_CLASS_TYPE Generator=:Generator Size=:Size
        _are_functorch_transforms_active=is_in_transform _get_tracing_state=none _is_tracing=false
        _log_api_usage_once=hint _jit_set_profiling_executor=hint _jit_set_profiling_mode=hint
        _get_accelerator=accelerator_or_cpu _get_default_device=default_device_type _len_torch_dispatch_stack=zero
        _get_privateuse1_backend_name=spare_device_type
        DisableTorchFunction=_overrides.protocol:DisableTorchFunction
        DisableTorchFunctionSubclass=_overrides.protocol:DisableTorchFunctionSubclass
        _disabled_torch_function_impl=_overrides.protocol:disabled_torch_function_impl
        _is_torch_function_enabled=_overrides.protocol:are_subclasses_enabled
        _is_torch_function_mode_enabled=_overrides.protocol:is_mode_enabled
        _is_torch_function_all_disabled=_overrides.protocol:is_all_disabled
        _push_on_torch_function_stack=_overrides.protocol:push_mode
        _pop_torch_function_stack=_overrides.protocol:pop_mode _len_torch_function_stack=count_function_modes
        _has_torch_function=overrides:has_torch_function _has_torch_function_unary=overrides:has_torch_function_unary
        _has_torch_function_variadic=overrides:has_torch_function_variadic
        _disabled_torch_dispatch_impl=NONE _AutoDispatchBelowAutograd=:no_grad
        DispatchKey=DispatchKey DispatchKeySet=DispatchKey Future Graph Node Value ScriptFunction=jit:ScriptFunction
        ScriptModule=jit:ScriptModule
        """,
    "_C._distributed_rpc": "_is_current_rpc_agent_set=false",
    "_C._functorch": "is_batchedtensor=false is_functorch_wrapped_tensor=false is_legacy_batchedtensor=false",
    "_C._nn": "_parse_to=parse_to",
    "_custom_ops": "",
    "_subclasses": "FakeTensor FakeTensorMode",
    "_subclasses.fake_tensor": "FakeTensor FakeTensorMode is_fake=false",
    "_tensor_str": "PRINT_OPTS _tensor_str",
    "_utils": """
        _element_size=element_size is_compiling=compiler:is_compiling
        ExceptionWrapper _flatten_dense_tensors _get_device_index _take_tensors _unflatten_dense_tensors
        """,
    "utils._foreach_utils": "_group_tensors_by_device_and_dtype=optim._internals:grouped",
    "utils._python_dispatch": "TorchDispatchMode is_traceable_wrapper_subclass=false return_and_correct_aliasing",
    "utils.cpp_extension": "BuildExtension CppExtension CUDAExtension CUDA_HOME=NONE ROCM_HOME=NONE load load_inline",
    # Compilers. `compile` traces by running the code, so it has no use for their marks and settings.
    "compiler": """
        allow_in_graph=unchanged assume_constant_result=unchanged disable=marking
        config=HINTS cudagraph_mark_step_begin=hint nested_compile_region=marking reset=hint
        is_dynamo_compiling=compiler:is_compiling is_exporting=false
        """,
    "_dynamo": """
        allow_in_graph=unchanged assume_constant_result=unchanged disable=marking
        graph_break=hint mark_dynamic=hint mark_static=hint mark_static_address=hint maybe_mark_dynamic=hint reset=hint
        is_compiling=compiler:is_compiling OptimizedModule=_compile:CompiledModule
        """,
    "_dynamo._trace_wrapped_higher_order_op": "TransformGetItemToIndex",
    "_dynamo.config": "patch=hint_block",
    "_dynamo.eval_frame": "OptimizedModule=_compile:CompiledModule is_dynamo_supported=false",
    "_dynamo.utils": "is_compile_supported=false",
    "_higher_order_ops.associative_scan": "associative_scan=_compile.scan:associative_scan",
    "_inductor": "cudagraph_mark_step_begin=hint",
    "_inductor.config": "patch=hint_block triton=HINTS",
    "export": "Dim ExportedProgram export load save",
    # TorchScript. Code written for it runs as plain Python.
    "jit": """
        Final=FINAL annotate=annotate export=unchanged ignore=ignore interface=unchanged isinstance=is_instance
        script=script script_if_tracing=unchanged script_method=unchanged unused=unchanged
        _overload=unchanged _overload_method=unchanged _script_if_tracing=unchanged
        is_scripting=false is_tracing=false
        Attribute Error Future RecursiveScriptModule ScriptFunction ScriptModule TopLevelTracedModule TracedModule
        TracerWarning=TracerWarning
        """,
    "jit.annotations": """
        BroadcastingList1=ONE_OR_LIST BroadcastingList2=ONE_OR_LIST BroadcastingList3=ONE_OR_LIST
        Any=ANY Dict=DICT List=LIST Optional=OPTIONAL Tuple=TUPLE
        """,
    "_jit_internal": "_copy_to_script_wrapper=unchanged is_scripting=false unused=unchanged",
    # Symbolic tracing and export
    "fx": """
        Graph GraphModule Interpreter Node Proxy Tracer Transformer map_arg replace_pattern symbolic_trace
        wrap=unchanged
        """,
    "fx._symbolic_trace": "Tracer is_fx_tracing=false",
    "fx.experimental.symbolic_shapes": """
        GuardOnDataDependentSymNode guard_or_false=BOOL guard_or_true=BOOL statically_known_true=BOOL
        """,
    "fx.graph": "Graph",
    "fx.graph_module": "GraphModule _CodeOnlyModule _USER_PRESERVED_ATTRIBUTES_KEY _copy_attr",
    "fx.node": "Argument Node Target map_aggregate map_arg",
    "fx.proxy": "Attribute ParameterProxy Proxy TraceError",
    "fx.experimental.proxy_tensor": "make_fx",
    "fx.passes.shape_prop": "ShapeProp",
    "package": "PackageExporter PackageImporter",
    "utils.mobile_optimizer": "optimize_for_mobile",
    "onnx": """
        is_in_onnx_export=false register_custom_op_symbolic=hint export ONNXProgram OperatorExportTypes TrainingMode
        """,
    "onnx.operators": "shape_as_tensor=shape_as_tensor",
    "onnx.symbolic_helper": "parse_args=always_marking",
    "onnx.symbolic_opset9": "",
    "onnx.symbolic_opset11": "",
    # Quantisation
    "ao.nn.quantized": "FloatFunctional",
    "ao.quantization": """
        DeQuantStub FakeQuantize MinMaxObserver QConfig QConfigMapping QuantStub QuantWrapper
        convert fuse_modules get_default_qat_qconfig get_default_qconfig prepare prepare_qat quantize_dynamic
        """,
    "ao.quantization.quantize_fx": "convert_fx fuse_fx prepare_fx prepare_qat_fx",
    "nn.quantized": "FloatFunctional=ao.nn.quantized:FloatFunctional",
    "quantization": """
        DeQuantStub=ao.quantization:DeQuantStub QuantStub=ao.quantization:QuantStub
        convert fuse_modules prepare prepare_qat quantize_dynamic
        """,
    # Devices
    "backends.cpu": "get_cpu_capability=cpu_capability",
    "backends.cuda": """
        allow_fp16_bf16_reduction_math_sdp=hint can_use_cudnn_attention=false
        can_use_efficient_attention=false can_use_flash_attention=false is_flash_attention_available=false
        """,
    "backends.mkl": "is_available=false",
    "backends.openmp": "is_available=false",
    "backends.opt_einsum": "is_available=false",
    "cuda": """
        is_current_stream_capturing=false is_initialized=cuda:is_available ipc_collect=hint
        memory_cached=cuda:memory_reserved max_memory_cached=cuda:max_memory_reserved
        reset_max_memory_cached=cuda:reset_peak_memory_stats
        reset_max_memory_allocated=cuda:reset_peak_memory_stats
        CudaError=RUNTIME_ERROR CUDAGraph graph
        """,
    "cuda.amp.autocast_mode": """
        autocast=cuda.amp:autocast custom_bwd=cuda.amp:custom_bwd custom_fwd=cuda.amp:custom_fwd
        """,
    "cuda.amp.grad_scaler": "GradScaler=cuda.amp:GradScaler",
    "cuda.comm": "broadcast broadcast_coalesced gather reduce_add reduce_add_coalesced scatter",
    "cuda.memory": """
        empty_cache=cuda:empty_cache max_memory_allocated=cuda:max_memory_allocated mem_get_info=cuda:mem_get_info
        max_memory_reserved=cuda:max_memory_reserved memory_allocated=cuda:memory_allocated
        memory_reserved=cuda:memory_reserved memory_stats=cuda:memory_stats memory_summary=cuda:memory_summary
        reset_peak_memory_stats=cuda:reset_peak_memory_stats
        """,
    "cuda.streams": "Event=cuda:Event Stream=cuda:Stream",
    "cuda.random": """
        get_rng_state=cuda:get_rng_state get_rng_state_all=cuda:get_rng_state_all manual_seed=cuda:manual_seed
        set_rng_state=cuda:set_rng_state set_rng_state_all=cuda:set_rng_state_all manual_seed_all=cuda:manual_seed_all
        """,
    "cuda.nvtx": "mark=hint range_pop=hint range_push=hint range=hint_block",
    "cpu": "Event Stream set_device=hint",
    "mtia": "is_available=false",
    "xpu": "is_current_stream_capturing=false Event Stream",
    # Several processes
    "distributed": """
        is_mpi_available=false is_ucc_available=false is_xccl_available=false
        FileStore GradBucket HashStore PrefixStore Store TCPStore
        """,
    "distributed._composable.fsdp": """
        CPUOffloadPolicy FSDPModule=distributed.fsdp:FSDPModule fully_shard=distributed.fsdp:fully_shard
        MixedPrecisionPolicy=distributed.fsdp:MixedPrecisionPolicy
        """,
    "distributed._functional_collectives": """
        AsyncCollectiveTensor all_gather_tensor all_reduce all_to_all_single_autograd reduce_scatter_tensor wait_tensor
        """,
    "distributed._shard.sharded_tensor": "ShardedTensor",
    "distributed._tensor": """
        DeviceMesh=distributed:DeviceMesh DTensor=distributed.tensor:DTensor Placement=distributed.tensor:Placement
        Replicate=distributed.tensor:Replicate Shard=distributed.tensor:Shard
        distribute_tensor=distributed.tensor:distribute_tensor Partial=distributed.tensor:Partial distribute_module
        """,
    "distributed._tensor.experimental": "implicit_replication",
    "distributed.algorithms._checkpoint.checkpoint_wrapper": """
        CheckpointImpl CheckpointWrapper apply_activation_checkpointing checkpoint_wrapper
        """,
    "distributed.algorithms.ddp_comm_hooks.default_hooks": """
        allreduce_hook bf16_compress_hook bf16_compress_wrapper fp16_compress_hook fp16_compress_wrapper
        """,
    "distributed.algorithms.ddp_comm_hooks.post_localSGD_hook": "PostLocalSGDState post_localSGD_hook",
    "distributed.algorithms.ddp_comm_hooks.powerSGD_hook": "PowerSGDState batched_powerSGD_hook powerSGD_hook",
    "distributed.algorithms.join": "Join Joinable JoinHook",
    "distributed.checkpoint": "FileSystemReader FileSystemWriter async_save load save",
    "distributed.checkpoint.stateful": "Stateful",
    "distributed.distributed_c10d": "is_mpi_available=false is_xccl_available=false",
    "distributed.elastic.multiprocessing.errors": "ChildFailedError record=unchanged",
    "distributed.fsdp": """
        BackwardPrefetch CPUOffload CPUOffloadPolicy FullOptimStateDictConfig FullStateDictConfig
        FullyShardedDataParallel MixedPrecision ShardingStrategy StateDictType
        """,
    "distributed.fsdp.fully_sharded_data_parallel": """
        BackwardPrefetch CPUOffload FullStateDictConfig FullyShardedDataParallel MixedPrecision ShardingStrategy
        StateDictType
        """,
    "distributed.fsdp.sharded_grad_scaler": "ShardedGradScaler",
    "distributed.fsdp.wrap": """
        ModuleWrapPolicy enable_wrap lambda_auto_wrap_policy size_based_auto_wrap_policy transformer_auto_wrap_policy
        wrap
        """,
    "distributed.optim": "PostLocalSGDOptimizer DistributedOptimizer ZeroRedundancyOptimizer",
    "distributed.rpc": "is_available=false",
    "distributed.tensor": "distribute_module",
    "distributed.tensor._utils": "compute_local_shape_and_global_offset",
    "distributed.tensor.parallel": """
        ColwiseParallel ParallelStyle PrepareModuleInput RowwiseParallel SequenceParallel parallelize_module
        """,
    "distributed.tensor.placement_types": """
        Partial=distributed.tensor:Partial Placement=distributed.tensor:Placement
        Replicate=distributed.tensor:Replicate Shard=distributed.tensor:Shard _StridedShard
        """,
    "futures": "Future collect_all wait_all",
    "nn.parallel": "gather parallel_apply replicate scatter",
    "nn.parallel._functions": "Broadcast Gather ReduceAddCoalesced Scatter",
    "nn.parallel.scatter_gather": "gather scatter scatter_kwargs",
    # Attention, data and checkpoints
    "nn.attention.flex_attention": """
        AuxRequest BlockMask _DEFAULT_SPARSE_BLOCK_SIZE and_masks create_block_mask create_mask flex_attention or_masks
        """,
    "nested": "as_nested_tensor nested_tensor",
    "utils.data": "IterDataPipe MapDataPipe functional_datapipe=always_marking",
    "utils.data.dataloader": """
        _collate_fn_t=ANY _worker_init_fn_t=ANY _BaseDataLoaderIter=utils.data._iterators:Batches
        _SingleProcessDataLoaderIter=utils.data._iterators:LocalBatches
        _MultiProcessingDataLoaderIter=utils.data._iterators:PrefetchedBatches
        """,
    "utils.data._utils.collate": """
        default_collate=utils.data:default_collate default_convert=utils.data:default_convert
        collate=utils.data._collate:collate collate_tensor_fn=utils.data._collate:collate_tensor_fn
        default_collate_fn_map=utils.data._collate:default_collate_fn_map np_str_obj_array_pattern=NOT_NUMBERS
        """,
    "sparse": "DoubleTensor=SparseDouble FloatTensor=SparseFloat HalfTensor=SparseHalf LongTensor=SparseLong",
    "serialization": "MAP_LOCATION=ANY",
    "utils.data.datapipes.iter": "Batcher",
}
